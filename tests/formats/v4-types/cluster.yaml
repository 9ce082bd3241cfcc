version: 2
latencies: sum
after_pause: slow_start
ranks:
  - {host: a, dense_gflops: 0.002, mbit: 1000}
  - {host: b, dense_gflops: 0.004, mbit: 1000}
  - {host: c, dense_gflops: 0.006, mbit: 1000}
  - {host: d, dense_gflops: 0.002, mbit: 1000}
  - {host: e, dense_gflops: 0.004, mbit: 1000}
uplinks:
  - {ranks: [1, 3], mbit: 1}
pairs:
  - {ranks: [0, 2], mbit: 2}
