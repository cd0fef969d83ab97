format: 1
device: "Checking interpreter (sm_90)"
tunings:
  "": 0
  "a: b # \"c\"\n": -1
  "added later": 5
  "données": 9223372036854775807
  ? "kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk"
  : 3
  "nul\x00.": 4
  "scale 4096 f32": 256
  !!binary "//4gcmF3": -9223372036854775808
