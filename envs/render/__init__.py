"""A `Scene`, and every way of showing one: text and pictures. Drawing needs no display or system font."""
