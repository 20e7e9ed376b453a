# Written by uvos
versions:
  uvos: 0.1.0
  torch: 2.13.0
  numpy: 2.4.6
  av: 18.1.1
methods:
  fusion: fusion
settings:
  input: /tmp/footage/clips
  results: /tmp/footage/results
  methods:
  - fusion
  quality: fast
  split: val
  sequences: []
  truth: /tmp/footage/truth
  protocol: null
  stability: true
  device: auto
  download:
  - davis2016
  variants: {}
  frames:
    resolution: 480
    start: 0.0
    end: null
    stride: 1
    rate: 24.0
    ignore: []
  outputs:
    masks: png
    overlays: true
    exports:
    - youtube_vis
    - mot
    - cutouts
  cache:
    keep: true
    chunk: 300
  cluster:
    account: null
    partition: null
    gpu_partition: null
    gres: null
    threads: 4
  training:
    networks:
    - embeddings
    - bnn
    - rcf
    - tmnet
    - fusion
    - outlines
    - lines
    - riders
    davis2016: null
    duts: null
    voc: null
    coco: null
    bsds500: null
    steps: null
    batch: null
    seed: 0
    fine_tune: false
  weights:
    embeddings: null
    bnn: null
    tmnet: null
    fusion: null
    outlines: null
    lines: null
    riders: null
    rcf: null
    rcf_vgg16: null
    flownet2: null
  flow:
    model: dis
  features:
    patches: 858
  edges:
    model: compact
  fusion:
    motion:
      reach: 3
      pooling: 16
    memory:
      pauses: true
      riders: true
    lines: true
  bnn:
    background:
      reach: 2
    seeds:
      count: 100
    cut:
      weight: 0.1
      embedding_weight: 1.0
      motion_weight: 0.3
      embedding_variance: 1.0
      motion_variance: 10.0
      temporal_edges: dense
      window: 5
      causal: false
      solver: scipy
    masks:
      source: cut
      seed_frames: following
      refinement: binned
  tmnet:
    network:
      backbone: dinov2
      attention: true
      aggregation: mean
      refinement: true
    multicut:
      graph: superpixels
      solver: bioimage
      cut_below: 0.5
weights:
  /tmp/uvos/uvos/weights/fusion.safetensors: 7c38f35a58b7a3ba37cf34f985cc8ec7473b9a57a79aa7e93c9977da845e7764
  /tmp/uvos/uvos/weights/riders.safetensors: 90bb7eeef1c64a88637c181f4cd37d6168aa4be5575d9f0ce2fd86f402ee893f
models:
  facebook/dinov2-small: ed25f3a31f01632728cabb09d1542f84ab7b0056
caches:
- frames/fb340742566b
- features/6e21b85a16c5
- flow/695cda660cb4
- motion/e61cf8dce216
- identities/20452a5da084
- hindsight/582c1b638460
- outlines/be389bced83b
notes: []
