"""The five studies and the concept probe, a folder each. `registry` lists them."""
