# 1,024 GPUs on 128 hosts, spread over the 15 segments of an HPN pod. Plan for them with
#   graft partition GRAPH --out plan cluster=examples/hpn.yaml plan.drop_ranks=false
fabric: {preset: hpn, placement: spread}
ranks:
  - {count: 1024, device: cuda, dense_gflops: 50000, aggregate_gbs: 2500, memory_mib: 80000}
