# To run this on a robot, fill in each sensor's topic, type and field. With several topics,
# also say what advances time by one step: 'period: SECONDS' or 'trigger: SENSOR'.

states: [rough, smooth]
prior: {rough: 0.575, smooth: 0.425}
transition:
  rough: {rough: 0.99305, smooth: 0.00695}
  smooth: {rough: 0.008818, smooth: 0.991182}
evidence_weight: 0.85
forget: 0.4
sensors:
  shake:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    weight: 0
    gaussian:
      rough: {mean: 0.0013757027391229928, std: 0.7147404712763183}
      smooth: {mean: -0.001618508841769151, std: 0.7170241826203831}
  load:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    gaussian:
      rough: {mean: 0.40539565217391327, std: 1.001028884916973}
      smooth: {mean: 0.02809411764705886, std: 1.0081015794196762}
  shake_mean5:
    value: "mean(last(shake, 5))"
    bins: [-0.57370067, -0.21287911305, -0.1208139372728, 0.1225459192, 0.21374726939, 0.5822410299]
    likelihood:
      rough: [0.08181, 0.1163, 0.1521, 0.27554, 0.1673, 0.13, 0.07695]
      smooth: [0.1849, 0.1331, 0.09249, 0.21006, 0.07545, 0.113, 0.191]
  shake_change:
    value: "shake - mean(last(shake, 5))"
    bins: [-0.6737440102, -0.3315335703, -0.164575136, 0.1668395592, 0.3239183735, 0.6644679854]
    likelihood:
      rough: [0.1621, 0.112, 0.1077, 0.2324, 0.1106, 0.1274, 0.1478]
      smooth: [0.08008, 0.1385, 0.1479, 0.27334, 0.1434, 0.12, 0.09678]
  shake_std5:
    value: "std(last(shake, 5))"
    bins: [0.12419460946, 0.180933256422, 0.2480315562, 0.6205288086, 0.6663820563396,
      0.70255647207, 0.743400791827]
    likelihood:
      rough: [0.006371, 0.01435, 0.03377, 0.1333, 0.1966, 0.2014, 0.2026, 0.211609]
      smooth: [0.31604, 0.2839, 0.2418, 0.0808, 0.03083, 0.02042, 0.01509, 0.01112]
  shake_std25:
    value: "std(last(shake, 25))"
    bins: [0.5340605861, 0.64769050205, 0.68787251996, 0.70335881804, 0.71455107628]
    likelihood:
      rough: [0.01641, 0.05442, 0.1035, 0.1351, 0.1672, 0.52337]
      smooth: [0.29926, 0.2063, 0.1427, 0.1039, 0.06884, 0.179]
  load_mean5:
    value: "mean(last(load, 5))"
    bins: [-0.077002, 0.252998, 0.572998, 0.802998]
    likelihood:
      rough: [0.2423, 0.2121, 0.2385, 0.1339, 0.1732]
      smooth: [0.2601, 0.3001, 0.2622, 0.1115, 0.0661]
  load_change:
    value: "load - mean(last(load, 5))"
    bins: [-1.047002, -0.603002, 0.010998, 0.594998]
    likelihood:
      rough: [0.1324, 0.1433, 0.2662, 0.2375, 0.2206]
      smooth: [0.1149, 0.1021, 0.2276, 0.2662, 0.2892]
  load_std25:
    value: "std(last(load, 25))"
    bins: [0.8261045134, 0.8755037181, 0.92193914233, 0.96851594983]
    likelihood:
      rough: [0.1323, 0.1259, 0.1327, 0.14, 0.4691]
      smooth: [0.1148, 0.123, 0.1146, 0.1069, 0.5407]
  shake_plus_load:
    value: "mean(last(shake, 5)) + 0.7 * mean(last(load, 5))"
    bins: [-0.5422767802, -0.1672526955, 0.389496342, 0.57221076113, 0.792852992]
    likelihood:
      rough: [0.09919, 0.1243, 0.43661, 0.1242, 0.1142, 0.1015]
      smooth: [0.159, 0.1244, 0.2953, 0.1247, 0.1392, 0.1574]
  shake_minus_load:
    value: "mean(last(shake, 5)) - 0.7 * mean(last(load, 5))"
    bins: [-0.8159542259, -0.5749299905, -0.3861668665, -0.2313133577, -0.06266129725, 0.1558368765,
      0.53332580882]
    likelihood:
      rough: [0.1035, 0.1153, 0.1234, 0.1321, 0.1395, 0.1457, 0.129, 0.1115]
      smooth: [0.15468, 0.138, 0.127, 0.1152, 0.1055, 0.09892, 0.1186, 0.1421]
  shake_times_load:
    value: "mean(last(shake, 5)) * (mean(last(load, 5)) - 0.2)"
    bins: [-0.1636222455, -0.07164807382, 0.02145673125, 0.1680629759]
    likelihood:
      rough: [0.09917, 0.1237, 0.38373, 0.2721, 0.1213]
      smooth: [0.1601, 0.1267, 0.3627, 0.2214, 0.1291]
