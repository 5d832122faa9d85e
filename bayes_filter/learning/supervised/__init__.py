"""How `fit` learns from labels. `learning/fitting.py` reads the data, and then runs these in turn.

    sensor_recipes   each sensor's readings, and the ways in which it could be fitted
    move_counts      T, counted from the labels
    stages           runs the next four, or gives the textbook's estimates for `plain`
      subsample        the steps that every choice is judged on
      sensor_fit       which sensors add nothing, and how the others are fitted:
        separate_fit     one by one, each with a weight
        joint_fit        or all the tables together
      tempering        `evidence_weight` and `forget`
      history          sensors that look back; if there are any, `tempering` runs again
    report           what was chosen, in words

They share these:

    learned          the sensors fitted so far, and their evidence
    bin_edges        where to cut a number into bins
    relevance        whether a sensor is worth fitting
    joint_solver     the arithmetic of `joint_fit`, on arrays
"""
