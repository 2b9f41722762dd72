"""A small member of each family of timm 1.0, and fifty architectures of transformers."""

# Neither of PyTorch's exporters takes the family gemma4_vit with a free batch.
TIMM = """
    beit_base_patch16_224 botnet26t_256 mobileone_s0 cait_xxs24_224 coat_lite_tiny convit_tiny
    convmixer_1024_20_ks9_p14 convnext_atto crossvit_tiny_240 csatv2 cs3darknet_s davit_tiny
    deit_tiny_patch16_224 densenet121 dla34 dpn68 edgenext_xx_small efficientformer_l1 efficientformerv2_s0
    efficientnet_b0 efficientvit_b0 efficientvit_m0 eva02_tiny_patch14_224 fasternet_t0 fastvit_t8
    focalnet_tiny_srf gcvit_xxtiny ghostnet_100 hardcorenas_a hgnetv2_b0 hiera_tiny_224
    hieradet_small hrnet_w18_small inception_next_tiny inception_resnet_v2 inception_v3 inception_v4
    levit_128s mambaout_femto maxvit_rmlp_pico_rw_256 poolformer_s12 mixer_s32_224 mobilenetv3_small_100
    mobilenetv5_base mobilevit_xxs mvitv2_tiny naflexvit_base_patch16_gap nasnetalarge nest_tiny
    nextvit_small nf_regnet_b0 pit_ti_224 pnasnet5large pvt_v2_b0 rdnet_tiny regnetx_002 repghostnet_050
    repvit_m0_9 res2net50_26w_4s resnest14d resnet18 resnetv2_18 rexnet_100 selecsls42b legacy_seresnet18
    sequencer2d_s shvit_s1 skresnet18 starnet_s050 swiftformer_xs swin_tiny_patch4_window7_224
    swinv2_tiny_window8_256 swinv2_cr_tiny_224 tiny_vit_5m_224 tnt_s_patch16_224 tresnet_m twins_svt_small
    vgg11 visformer_tiny vit_tiny_patch16_224 vit_small_r26_s32_224 vit_relpos_small_patch16_224
    samvit_base_patch16_224 vitamin_small_224 volo_d1_224 ese_vovnet19b_dw legacy_xception xception41
    xcit_nano_12_p16_224
""".split()  # noqa: SIM905

TRANSFORMERS = """
    albert bert convbert deberta deberta-v2 distilbert electra ernie esm layoutlm megatron-bert xlm-roberta-xl
    modernbert mpnet nystromformer rembert roberta roformer squeezebert xlm
    bloom persimmon exaone4 falcon gemma gemma2 gpt2 gpt_bigcode gpt_neox gptj granite llama mistral mpt olmo2
    opt phi phi3 qwen2 qwen3 stablelm starcoder2
    data2vec-audio hubert unispeech wav2vec2 wavlm
    dinov2 swin yolos
""".split()  # noqa: SIM905

#: Any other name in these libraries is a recipe too.
ZOO = {"timm": TIMM, "transformers": TRANSFORMERS}
#: The TorchScript exporter lacks an operator of each.
NEED_DYNAMO = {f"timm.{name}" for name in ["csatv2", "naflexvit_base_patch16_gap", "volo_d1_224"]}
