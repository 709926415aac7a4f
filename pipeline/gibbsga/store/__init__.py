"""The results folder and the Zarr stores in it."""
