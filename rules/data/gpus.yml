# Words of the model name in /proc/driver/nvidia. The first match decides; another GPU is unknown.
nvidia_models:
  sm_37: [K80]
  sm_60: [P100, GP100]
  sm_61: [P4, P40, "GTX 10??"]
  sm_70: [V100, V100S, GV100, TITAN V]
  sm_75: [T4, "RTX 20??", "GTX 16??", Quadro RTX, TITAN RTX]
  sm_80: [A100, A100X, A800, A30]
  sm_86: [A2, A10, A10G, A16, A40, "RTX A[0-9]*", "RTX 30??"]
  sm_89: [L4, L20, L40, L40S, Ada, "RTX 40?0"]
  sm_90: [H100, H200, H800, H20, GH200]
  sm_100: [B100, B200, GB200]
  sm_103: [B300, GB300]
  sm_120: ["RTX 50[5-9]0", RTX PRO * Blackwell]

# The newest CUDA release that each branch of NVIDIA's driver supports.
cuda_drivers:
  {"450": "11.0", "455": "11.1", "460": "11.2", "465": "11.3", "470": "11.4", "495": "11.5",
   "510": "11.6", "515": "11.7", "520": "11.8", "525": "12.0", "530": "12.1", "535": "12.2",
   "545": "12.3", "550": "12.4", "555": "12.5", "560": "12.6", "565": "12.7", "570": "12.8",
   "575": "12.9", "580": "13.0", "590": "13.1"}

# PTX ISA version X.Y came with CUDA X+4.Y, except for these.
ptx_releases: {"8.6": "12.7", "8.7": "12.8", "8.8": "12.9"}

# The GPUs that run code for each of LLVM's generic targets.
amd_generic:
  gfx9-generic: ["gfx90[02469c]"]
  gfx9-4-generic: ["gfx94?", gfx950]
  gfx10-1-generic: ["gfx101?"]
  gfx10-3-generic: ["gfx103?"]
  gfx11-generic: ["gfx11??"]
  gfx12-generic: ["gfx120?"]
  amdgcnspirv: ["gfx*"]
