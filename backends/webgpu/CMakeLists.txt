ingot_component(ingot_webgpu ingot_c)
