# What one sensor added in one step: the belief with it, against the belief without it.
string name
uint32 readings   # how many counted

float64 support   # bits added to the odds of the most likely state; negative speaks against it
float64 shift     # the share of the probability that it moved, 0 to 1
float64 surprise  # -log2 of the chance of a reading as unusual as its last, given all else
