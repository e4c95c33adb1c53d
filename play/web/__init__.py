"""The server and the page behind `chupate play --web`."""
