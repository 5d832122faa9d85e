cmake_minimum_required(VERSION 3.16)
project(bayes_filter)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

# Humble's generator looks for a Python of its own, and takes any old one that is on the PATH.
set(PYTHON_EXECUTABLE ${Python3_EXECUTABLE} CACHE FILEPATH "The Python that ament found")

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Belief.msg
  msg/Evidence.msg
  msg/ObjectBelief.msg
  msg/Objects.msg
  msg/SensorEvidence.msg
  srv/Classify.srv
  srv/Estimate.srv
  srv/SetBelief.srv
  DEPENDENCIES std_msgs
)

# The generated package has our package's name and an empty __init__.py, and distributions differ
# in which of the two they install last. So both get the same one.
configure_file(bayes_filter/__init__.py rosidl_generator_py/${PROJECT_NAME}/__init__.py COPYONLY)

# Before Lyrical, ament_python_install_package refuses a second package of one name.
install(DIRECTORY bayes_filter/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE)
install(DIRECTORY config launch resource DESTINATION share/${PROJECT_NAME}
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE)
install(PROGRAMS scripts/bayes-filter scripts/bayes_filter_node scripts/demo_detector
  scripts/grid_localizer DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/bayes-filter scripts/bayes_filter_node DESTINATION bin)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(tests test TIMEOUT 3600 WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
endif()

ament_export_dependencies(rosidl_default_runtime std_msgs)
ament_package()
