"""Every command, Python call and route, on simulated logs of awkward shapes."""
