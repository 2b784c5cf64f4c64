"""Other libraries' ways to compute the workloads, on an NVIDIA GPU.

A module is named after its key in the workloads file. It has `peers(row: Row) -> Peers`.
"""
