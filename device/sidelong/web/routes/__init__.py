"""The API, one file per subject. Each has `add_routes(app, station)`."""
