"""One module per pass, and the recipe that orders them."""
