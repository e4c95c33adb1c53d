"""The search: guess the deal, weight each guess by the others' choices, and play each action out.

`values.py` has the routine from top to bottom. It yields a `Query` whenever it needs a model, so that `agent.py` can
answer the queries of many histories with one call of the network.
"""
