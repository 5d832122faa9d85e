# A probability for each state. The stamp is the end of the step.
std_msgs/Header header

string[] states          # in the model's order; empty above 1,000 states
float64[] probabilities
string most_likely
float64 entropy          # bits; 0 is certainty
