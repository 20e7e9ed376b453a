# The jobs' environment under `--sdm conda`. It adds nifty, which only conda-forge has.
# uvos itself comes from the checkout. A test keeps the pip list in step with pyproject.toml.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - nifty
  - pip
  - pip:
      - av>=18,<19
      - bioimage-cpp==0.10.0; platform_system == 'Linux' and platform_machine == 'x86_64'
      - h5py>=3.11
      - huggingface-hub>=1
      - jinja2>=3.1
      - numpy>=2
      - opencv-python-headless>=4.11
      - pandas>=2.2
      - pillow>=11
      - psutil>=5.9
      - pydantic>=2.9,<3
      - pyyaml>=6
      - safetensors>=0.5
      - scipy>=1.14
      - torch==2.13.0
      - tqdm>=4.66
      - transformers>=5,<6
