"""For pip: the library and the command line, with no ROS. colcon uses CMakeLists.txt."""

from xml.etree import ElementTree

from setuptools import find_packages, setup

setup(
    version=ElementTree.parse("package.xml").findtext("version"),
    packages=[*find_packages(include=["bayes_filter*"]), "bayes_filter.config"],
    package_dir={"bayes_filter.config": "config"},
)
