"""The record of everything: keyed, hash-chained events, and the tables derived from them."""
