"""What a circuit computes, as a polynomial in functions of the pixels."""
