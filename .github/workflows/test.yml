# Untried: this has been checked with actionlint, but has not yet run on GitHub.
name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, kilted]
    container: ros:${{ matrix.distro }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install what the package depends on
        run: |
          apt-get update
          apt-get install -y python3-venv iproute2
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install -y --from-paths . --ignore-src
      - name: Test
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          scripts/test
