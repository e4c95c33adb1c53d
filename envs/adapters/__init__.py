"""The game behind PettingZoo's and Gymnasium's interfaces."""
