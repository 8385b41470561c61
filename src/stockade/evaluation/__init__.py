"""Measuring a detector: audits, metrics, the gate, and the attackers beside the default one."""
