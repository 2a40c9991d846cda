"""Kernel values, through two operations: `block` and `product`."""
