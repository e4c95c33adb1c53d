"""The compiled game, and `Position`. The other packages build on these, and users never need them."""
