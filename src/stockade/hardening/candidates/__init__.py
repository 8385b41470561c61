"""The defences that `harden` tries."""
