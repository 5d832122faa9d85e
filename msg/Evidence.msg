# Why the belief moved in one step. The stamp is the end of the step.
std_msgs/Header header

string most_likely        # the state that each sensor's support refers to
SensorEvidence[] sensors  # those that had a reading
