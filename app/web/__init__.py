"""The HTTP API and the page. A front end: it starts runs and reads their events."""
