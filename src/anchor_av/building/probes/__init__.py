"""Probes: clips drawn and voiced by code, so that their answers and evidence are exact."""
