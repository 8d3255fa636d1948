"""The JSON API: authentication, schemas, middleware and routes."""
