"""Which labels to buy next, and how a way of buying them would have done."""
