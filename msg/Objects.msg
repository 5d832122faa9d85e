# A belief for each tracked object. The stamp is the end of the step.
std_msgs/Header header

string[] states     # in the model's order
string[] decisions  # their names, in the model's order
ObjectBelief[] objects
