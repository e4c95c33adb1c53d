"""Other people's agents behind our contract: functions and objects, and SB3 models."""
