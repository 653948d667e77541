# A lab's own machines, reached over SSH. Fill in the addresses, the user and the key.
# docs/cluster.md has the steps. Run `ray up cluster-ssh.yaml` from this folder.
cluster_name: skewgrid-lab
auth_mode: token

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [WORKER_ADDRESS, OTHER_WORKER_ADDRESS]

auth:
  ssh_user: USER
  # The head gets a copy, to set up the workers. Make a key for this alone.
  ssh_private_key: ~/.ssh/skewgrid

# The code alone: Ray reads every byte of a mount, and copies it from the head to each worker.
file_mounts:
  ~/skewgrid/analysis: analysis
  ~/skewgrid/balancers: balancers
  ~/skewgrid/grid: grid
  ~/skewgrid/imagesets: imagesets
  ~/skewgrid/selectors: selectors
  ~/skewgrid/trainers: trainers
  ~/skewgrid/pyproject.toml: pyproject.toml
  ~/skewgrid/README.md: README.md
  ~/skewgrid/LICENSE: LICENSE
cluster_synced_files: [~/skewgrid/versions.txt]
rsync_exclude: [__pycache__]

setup_commands:
  - python3 -m venv ~/skewgrid/.venv
  - grep -qs skewgrid/.venv ~/.bashrc || echo 'source ~/skewgrid/.venv/bin/activate' >> ~/.bashrc
head_setup_commands:
  - pip install -q -e ~/skewgrid
  # A worker that starts days later must still get the head's versions.
  - pip freeze --exclude skewgrid > ~/skewgrid/versions.txt
  - grep -qs RAY_ADDRESS ~/.bashrc || echo 'export RAY_ADDRESS=auto' >> ~/.bashrc
worker_setup_commands:
  - pip install -q -c ~/skewgrid/versions.txt -e ~/skewgrid

# To run trials on the head too, remove --num-cpus and --num-gpus.
head_start_ray_commands:
  - ray stop
  # Ray's second autoscaler takes a head of this provider for stopped, and then starts no worker.
  - >-
    ulimit -n 65536; RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --num-cpus=0 --num-gpus=0
    --include-dashboard=false --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
