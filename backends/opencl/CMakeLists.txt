ingot_component(ingot_opencl ingot_c)
