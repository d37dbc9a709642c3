"""What the templates of several families are built from."""
