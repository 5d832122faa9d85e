# What is believed of one tracked object.
string id

float64[] probabilities  # one for each of the states
string most_likely
bool[] decisions         # one for each of the decisions
