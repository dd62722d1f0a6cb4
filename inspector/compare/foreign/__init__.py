"""Compare a source with a conversion that another tool made, whose tensors carry no origins."""
