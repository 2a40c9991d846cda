"""`block` and `product` elsewhere: on a Dask cluster, or on a GPU. Each imports its library only when it is used."""
