"""The small decks as whole trees, and any game with its chance nodes laid open."""
