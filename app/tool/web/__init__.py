"""What the browser and search share: where they may go, and how they pass on what they read."""
