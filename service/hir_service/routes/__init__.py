"""The HTTP routes, each with its schemas.

A POST route is `async def name(request: SomeBody, service: Injected)`. It returns plain data in the shape of
its `response_model`, and raises `InputError` for a caller's mistake. See `hir_service.web.gateway`.
"""
