"""Exact evasion of decision trees and their ensembles."""
