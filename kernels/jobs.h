// What Python hands to the kernels. cffi reads this file too, so it is plain C with no directives.
// x runs from the chest wall to the nipple, y along the chest wall, z up. Images are [y][x].
// A job may have any number of threads: they take its photons or its tiles of pixels in turn.

enum Constants {
    STEPS_PER_KEV = 40,       // of the tables by energy
    ANGLE_STEPS_PER_KEV = 2,  // of the tables of scattering angles
    ANGLE_QUANTILES = 128,
    ENERGY_QUANTILE_BITS = 12,
    SPOT_CUT_SIGMAS = 2,
    MOST_LAYERS = 12,
    TALLY_COPIES = 256,  // threads spread their deposits over these, so as not to contend
    SECANT_STEPS = 32,
    ENERGY_BATCH = 8  // a primary job has a multiple of this many energies
};

typedef struct { float x, y, z; } Vec3;
typedef struct { int x, y, z; } Index3;

typedef struct {
    float low_x_mm, low_y_mm, z_mm, pitch_mm;
    int columns, rows;
} Pixels;

// Shines uniformly in solid angle through the rectangle position + corner + [0, 1] edge_a + [0, 1] edge_b.
typedef struct {
    Vec3 position_mm, corner_mm, edge_a_mm, edge_b_mm;
    float nearest_mm;  // from the source to the rectangle
    float spot_sigma_mm;
    const float* energy_quantiles_kev;
} Source;

// Running sums: photoelectric, plus Compton, plus Rayleigh.
typedef struct { float photo_per_mm, photo_compton_per_mm, total_per_mm; } Attenuation;

typedef struct {
    int materials;
    const Attenuation* attenuation;  // [energy][material]
    const float* cosine_quantiles;   // [energy][material][Compton, Rayleigh][ANGLE_QUANTILES + 1]
} Physics;

// Horizontal slabs without end, from the source down to the detector.
typedef struct {
    int count;
    int around_volume;  // the layer that the volume lies in
    float top_mm[MOST_LAYERS + 1];
    int material[MOST_LAYERS];
} Layers;

// What a voxel holds: up to three materials, with the running sums of their shares of 32768.
typedef struct { unsigned short material[3], share_up_to[2]; } Mixture;

typedef struct {
    const unsigned char* bytes;  // [z][y][x]
    int bytes_per_voxel;
    Index3 count;
} Voxels;

typedef struct {
    Voxels voxels;
    Vec3 low_mm, high_mm, voxels_per_mm;
    const Mixture* mixtures;
    const float* bound_per_mm;  // [energy][ordinary cell, dense cell]
    // [octant][z][y][x]: the side of the largest cube free of dense cells that extends from a cell into
    // an octant, whose bits 0, 1, 2 are set towards +x, +y, +z. Null if no cell is dense.
    const unsigned char* clearance;
    Index3 cells;
    int cell_bits;  // a cell is 2^cell_bits voxels on a side
    Vec3 cell_mm;
    // Where rays from the source that may cross a dense voxel reach the volume's floor.
    Pixels floor;
    const unsigned char* dense_shadows;
} Volume;

typedef struct {
    float ev_per_kev;  // an ideal detector's weight
    float strip_per_mm, interspace_per_mm;
    float absorber_per_mm, k_probability;
} Response;

// Strips run along x and lean towards the focus. A height of 0 means no grid.
typedef struct {
    float height_mm, period_mm, strip_mm;
    Vec3 focus_mm;
} Grid;

typedef struct {
    Pixels pixels;
    Grid grid;
    float absorber_mm;  // 0 for an ideal detector
    float k_energy_kev, k_absorber_per_mm, gain_sigma;
    const Response* response;  // [energy]
} Detector;

typedef struct {
    long long threads;
    unsigned long long key, first_photon, end_photon;
    Source source;
    Physics physics;
    Layers layers;
    Volume volume;
    Detector detector;
    unsigned long long* signal_ev;     // [primary, scattered][row][column]
    unsigned long long* deposited_ev;  // [TALLY_COPIES][deposit_stride]
    int deposit_stride;
    // 0 for analog photons. Otherwise absorption lowers their weight instead of ending them, so that
    // far more scatter gets through, and the primary is not scored.
    int weighted;
} TransportJob;

// Along one axis, the beams to the pixels in a block's shadow. Lengths are in voxels.
typedef struct {
    int first_pixel, pixels;
    float source;               // from the block's corner
    float first_offset, pitch;  // of the pixels' centres, from the source
    float spot;                 // the width of a box with the focal spot's variance
} Fan;

typedef struct {
    long long threads;
    Voxels voxels;
    const float* coefficients;  // [voxel value][4]
    int zero_is_clear;          // value 0 adds nothing, as the air around a breast does
    Fan along_x, along_y;
    // The lowest slice's distance from the source, and a slice's height, over the detector's distance.
    float first_scale, scale_per_slice;
    float slice_mm;  // negative to take the block away
    int taps;        // the most voxels that a beam touches along x
    int image_columns;
    float* paths;  // [row][column][4]
} IntegrateJob;

typedef struct {
    long long threads;
    Source source;
    Pixels pixels;
    int energies, groups;
    const float* paths;       // [group][row][column][4]
    const float* more_paths;  // added to them, if not null
    const float* basis;  // [group][4][energy]: optical depth for a unit of path
    // Signal, and its square, from a photon sent towards the pixel: [2][SECANT_STEPS + 1][energy].
    const float* moments;
    const float* open_moments;  // those summed over energy
    float steps_per_secant, solid_angle;
    float* signal;  // [mean, variance][row][column], for each photon emitted
} PrimaryJob;

typedef struct {
    long long threads, count;
    unsigned long long key;
    float* values;
} NoiseJob;
