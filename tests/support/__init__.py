"""Servers, clips and helpers that the tests share."""
