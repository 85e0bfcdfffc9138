"""Arm's compiler for the Ethos-U NPUs."""
