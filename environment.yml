# pdeduel with every peer. FEniCSx is not on PyPI, so it needs a conda environment:
#   micromamba create -y -p ./.conda -f environment.yml      (or: conda env create -p ./.conda -f environment.yml)
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - fenics-dolfinx=0.10
  - mpich
  - libblas=*=*openblas  # the BLAS that PyPI's NumPy and SciPy carry, so that both sides have the same
  - pip
  - pip:
      - torch==2.13.0
      - -e .[deepxde,ngsolve,scimba]
