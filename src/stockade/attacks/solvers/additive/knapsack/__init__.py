"""The cheapest set of moves that gains enough, when prices differ. Many rows are solved at once.

Put a rate on gain, and each column has a best move on its own. Those give a floor under the cost,
and any solution costs the floor plus the excess of each choice over its column's best, plus the
gain it wastes. So a solution within some gap of the floor uses only choices with less excess than
the gap. Those are few, and a dynamic program tries them all. The gap widens until one is found.
"""
