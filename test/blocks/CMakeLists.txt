# Each kind of block alone, through cohort/blocks.hpp.
cohort_add_test(blocks_test loader_test.hip pipeline_test.hip epilogue_test.hip quantizer_test.hip)
target_link_libraries(blocks_test PRIVATE cohort_test_support cohort_quant_support)
