ingot_component(ingot_cpu ingot_llvm)
