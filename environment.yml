# Everything that builds and tests plan, for a machine without Debian's packages or without root:
#   conda env create -f environment.yml && conda activate plan && scripts/test
name: plan
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_linux-64=14
  - sysroot_linux-64=2.28  # What is built here starts wherever glibc is 2.28 or newer.
  - binutils
  - ccache
  - cmake
  - ninja
  - git
  - python=3.11
  - pip
  - auditwheel
  - patchelf
  - cli11=2.3
  - eigen=3.4
  - fmt=9.1
  - nlohmann_json=3.11
  - tomlplusplus=3.3
  - yaml-cpp=0.7
  - yaml-cpp-static=0.7
  - catch2=2.13
  # MMSegmentation, which the tests run, imports OpenCV.
  - libgl
  - libglib
