# A CPU head, and spot GPU workers that come and go with the work. docs/cluster.md has the steps.
# Run `ray up cluster.yaml` from this folder.
cluster_name: skewgrid
max_workers: 8              # The cap on GPUs, and so on the bill.
idle_timeout_minutes: 5     # The head stays until `ray down`.
upscaling_speed: 2.0
auth_mode: token

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false    # A stopped node would keep its disk, and the footage on it.
  # Ray's security group opens port 22, and nothing else, to the outside.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}     # It decodes, plans and records; trials go to the workers.
    node_config:
      InstanceType: m6i.2xlarge
      # Ray's own default is Ubuntu 18.04, which is too old for PyTorch.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 500, VolumeType: gp3, Encrypted: true}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}}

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
  - sudo apt-get -o DPkg::Lock::Timeout=600 update -q && sudo apt-get -o DPkg::Lock::Timeout=600 install -qy python3-venv
  - python3 -m venv ~/skewgrid/.venv
  - grep -qs skewgrid/.venv ~/.bashrc || echo 'source ~/skewgrid/.venv/bin/activate' >> ~/.bashrc
head_setup_commands:
  - pip install -q -e ~/skewgrid boto3
  # A worker that starts days later must still get the head's versions.
  - pip freeze --exclude skewgrid > ~/skewgrid/versions.txt
  - grep -qs RAY_ADDRESS ~/.bashrc || echo 'export RAY_ADDRESS=auto' >> ~/.bashrc
worker_setup_commands:
  - pip install -q -c ~/skewgrid/versions.txt -e ~/skewgrid

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --num-cpus=0 --num-gpus=0
    --include-dashboard=false --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
