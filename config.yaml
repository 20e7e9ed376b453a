# Every setting, at its default. Edit it here, or override it for one run:
#   snakemake --cores all --config input=clip.mp4 methods=bnn "bnn={cut.weight: 0.2}"

# A video, a folder of frames or of clips, or a list of those; or a DAVIS, FBMS, CDnet or MOT root. null runs
# the demo.
input: null

# Where everything is written.
results: results

# Any of fusion, bnn, tmnet and the variants. Empty: the variants, or else fusion; the demo runs all.
methods: []

# fusion's trade of speed against outlines.
quality: balanced

# Which part of a dataset to run.
split: val

# The clips to run, by name; none means all.
sequences: []

# Your own labels, as <sequence>/<frame>.png or MOTChallenge's <sequence>.txt. Datasets bring theirs.
truth: null

# How to score; null follows the dataset.
protocol: null

# Whether protocol davis2016 measures T, temporal stability, which takes most of its time.
stability: true

# auto, cpu, cuda, cuda:N or mps. auto spreads jobs over the GPUs, if there are any.
device: auto

# What `snakemake download` fetches: any of davis2016, davis2017, davis2017-test-dev and fbms.
download: [davis2016]

# Methods with settings of their own, each with its own masks and scores, sharing what caches they can:
# {causal: {method: bnn, bnn.cut.causal: true}}
variants: {}

# Which frames are used, and at what size.
frames:
  # Larger frames are shrunk to the area of a 16:9 picture of this height. Masks keep the input's size.
  resolution: 480
  # The time to start at: seconds, or as a player shows it, such as 1:30 or 00:01:30.
  start: 0
  # The time to stop at, likewise; null runs to the end.
  end: null
  # Use every nth frame. Only those get masks.
  stride: 1
  # Frames a second in folders of frames, TIFF stacks and raw streams that give none.
  rate: 24
  # Areas to leave out. Each is a box [left, top, right, bottom] or a polygon [[x, y], ...], in fractions of
  # the frame, or a picture with the area in white: [[0, 0.9, 1, 1], trees.png].
  ignore: []
  # If there are any, all but these areas is left out.
  watch: []

# fusion skips the idle parts of footage that is longer than 200 frames and no dataset.
activity:
  # false runs the networks on every frame.
  skip: true
  # Seconds that are kept before and after each stretch of activity.
  margin: 1

# What is known of the objects beforehand. For fusion and tmnet.
objects:
  # How many animals a closed arena holds. Each shot then has at most this many ids.
  count: null
  # Also give ids to doubtful, still and carried objects. null does so only under protocol davis2017.
  proposals: null

# What is written for each video.
outputs:
  # png: a file for each frame. zip: the same files in one archive for each video, for file quotas.
  masks: png
  # Whether to write a video with the objects drawn in.
  overlays: true
  # Any of cvat, coco, yolo, youtube_vis, mot, mot_challenge, mots, movement, matte, subject, cutouts.
  exports: []
  # coco and yolo take every nth of the frames that show an object.
  every: 10
  # How many of the input's pixels make one unit, for tracks.csv. null leaves it in pixels.
  scale: null
  # The name of that unit.
  unit: mm
  # How activity is cut into the rows of events.csv.
  events:
    # So many seconds without activity end an event.
    gap: 2
    # An object in view may stand still for so many seconds, and count as active.
    rest: 30
    # Seconds of footage before and after the event in its clip.
    margin: 1
    # Whether to cut a clip of each event.
    clips: true
  # Which objects are kept, by their columns in tracks.csv. The others leave every output.
  filters:
    # Any of person, vehicle, animal and other; none means all.
    kinds: []
    # In pixels, or in outputs.unit if there is a scale.
    min_size: 0
    # Likewise; null sets no limit.
    max_size: null
    # Seconds from the object's first frame to its last.
    min_duration: 0
    # From 0 to 1.
    min_confidence: 0

# What the stages keep under results/cache.
cache:
  # false deletes a clip's caches as soon as its masks are written.
  keep: true
  # Past this, the large caches of finished work are dropped, oldest first. null sets no limit.
  limit_gb: 20
  # The most frames in one job. Longer clips are split; the masks are the same.
  chunk: 300

# What jobs ask of SLURM, with --profile workflow/profiles/slurm. null leaves it to the cluster.
cluster:
  # The account to charge.
  account: null
  # Where jobs go.
  partition: null
  # Where jobs that run a network go, if elsewhere.
  gpu_partition: null
  # How to ask for a GPU, such as gpu:1 or gpu:a100:1. null asks with --gpus=1.
  gres: null
  # Cores for each job.
  threads: 4

# For `snakemake train`. Each dataset is a folder in its official layout.
training:
  # Which to train.
  networks: [embeddings, bnn, rcf, tmnet, fusion, affinity, outlines, lines, riders, kinds, verdict]
  # Needed by all but rcf, riders and kinds.
  davis2016: null
  # DUTS-TR. Like voc and coco, it is optional, and the shipped weights saw it.
  duts: null
  # PASCAL VOC, with instance masks. Without it or coco, riders and kinds are left out.
  voc: null
  # COCO, with instance masks.
  coco: null
  # Needed by rcf.
  bsds500: null
  # null takes each recipe's own number.
  steps: null
  # Likewise, for tmnet, fusion, outlines and lines.
  batch: null
  # For the examples, the first weights and the batches.
  seed: 0
  # Start from the weights in use, rather than at random.
  fine_tune: false

# A path or URL for each network; null takes the weights that ship with uvos.
weights:
  # Instance embeddings and objectness.
  embeddings: null
  # The bilateral network.
  bnn: null
  # TMNet's affinity network.
  tmnet: null
  # The network that picks what moves.
  fusion: null
  # The network that says whether two of its masks are one object.
  affinity: null
  # The network that sharpens fusion's outlines.
  outlines: null
  # The network that adds ropes, poles and other thin parts to them.
  lines: null
  # The layer that tells a rider from the mount.
  riders: null
  # The layer that gives each of fusion's tracks its confidence.
  verdict: null
  # The layer that tells people, vehicles and animals apart.
  kinds: null
  # The compact edge network.
  rcf: null
  # The official RCF checkpoint, which is not shipped. For edges.model: vgg16.
  rcf_vgg16: null
  # The official FlowNet2 checkpoint, which is not shipped. For flow.model: flownet2.
  flownet2: null

# Optical flow between neighbouring frames.
flow:
  # dis needs no weights; flownet2 needs weights.flownet2.
  model: dis

# DINOv2 features, shared by every method.
features:
  # Patches in a frame (858 is 22 x 39). More of them find smaller objects, at more time and cache.
  patches: 858

# RCF edges of the picture and of the flow, for tmnet.
edges:
  # compact is shipped; vgg16 needs weights.rcf_vgg16.
  model: compact

# The default method. Its level of detail is the top-level setting `quality`.
fusion:
  # Higher misses less and raises more false alarms: an object needs a confidence of 1 minus this.
  sensitivity: 0.5
  # SAM sees every nth frame and DINOv2 half as many, and both whatever flow cannot carry. 1 is all.
  key_interval: 4
  # The network that finds what moves.
  motion:
    # Frames over which flow is summed each way. Raise it for things that creep; above 8, none is skipped.
    reach: 3
    # Each patch also hears from its matches in frames up to this far away; 0 judges every frame alone.
    pooling: 16
  # The tracker.
  memory:
    # Mask an object that moves at some time also before it starts and while it pauses.
    pauses: true
    # Give a person an id apart from the vehicle or animal that carries them.
    riders: true
  # Add the ropes, poles and other thin parts that move with an object. Never at quality fast.
  lines: false

# Li et al.'s method: one foreground mask.
bnn:
  # The bilateral network, which spreads "background" from stuff to whatever moves like it.
  background:
    # Frames over which motion is measured, before and after. Longer finds slower objects.
    reach: 2
  # The pixels that become the graph's vertices.
  seeds:
    # Seeds in a frame. Dense temporal edges grow with its square, so lower cut.weight if you raise it.
    count: 100
  # The embedding graph and its cut (equations 8 to 12, tables 4 and 5).
  cut:
    # Lambda: the weight of the pairwise cost.
    weight: 0.1
    # The weight of embedding similarity; 0 leaves it out.
    embedding_weight: 1.0
    # Alpha: the weight of motion similarity; 0 leaves it out.
    motion_weight: 0.3
    # Sigma_e squared.
    embedding_variance: 1.0
    # Sigma_m squared, in square pixels of a 480p frame.
    motion_variance: 10.0
    # Which seeds of consecutive frames are linked: none, those whose regions overlap, or all.
    temporal_edges: dense
    # W: the frames on either side of a frame that join its graph.
    window: 5
    # Whether the window holds earlier frames only.
    causal: false
    # Both are exact. pygco needs the gco-wrapper package, whose core is for research only.
    solver: scipy
  # From the cut to pixels (equations 13 and 14, tables 3 to 5).
  masks:
    # background is the paper's BNN baseline, objectness its Obj-BNN, and cut the whole method.
    source: cut
    # Whose seeds label a pixel: its own frame's, the previous one's too, or the following one's as well.
    seed_frames: following
    # crf is the paper's dense CRF and needs the pydensecrf2 package; binned approximates it in NumPy.
    refinement: binned

# Muthu et al.: temporal motion attention, affinities, edge refinement, multicut.
tmnet:
  # The network. Weights ship for dinov2: with heads, and without them whole or less one part.
  network:
    # dinov2 is frozen and shared with the other methods; resnet is the paper's, and wants a GPU.
    backbone: dinov2
    # Temporal motion attention. false, without heads, is the first row of the paper's table I.
    attention: true
    # How the attention tables of the three flows are combined: mean, max, min or median.
    aggregation: mean
    # Refinement by image and flow edges. false, without heads, is the second row of the paper's table I.
    refinement: true
    # Foreground and identity heads. false is the paper's form, with affinities alone.
    heads: true
  # From affinities to objects.
  multicut:
    # What is clustered. pixels is the paper's grid, and much slower.
    graph: superpixels
    # Whose GAEC and Kernighan-Lin to run. nifty comes from conda-forge, not from PyPI.
    solver: bioimage
    # The affinity under which an edge favours a cut. Raise it to split touching objects more readily.
    cut_below: 0.5
